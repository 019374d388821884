// Fills a lane's run of 16 bytes from memory, in pieces as large as their alignment allows.
import addresses;

uint* words_at(uint2 address) { return pointer<uint>(int2(address)); }

// A piece that does not exist is read from `padding`, which spares a branch and a wait.
[ForceInline]
void fetch_piece(inout uint4 run, int index, int bytes, uint* base, int byte, bool exists, uint* padding) {
  uint* place = exists ? base + (uint(byte) >> 2) : padding;
  if (bytes == 16) {
    run = loadAligned<16>((uint4*)place);
  } else if (bytes == 8) {
    const uint2 words = loadAligned<8>((uint2*)place);
    run[2 * index] = words.x;
    run[2 * index + 1] = words.y;
  } else if (bytes == 4) {
    run[index] = *place;
  } else {
    const uint piece = *place >> (byte & 3) * 8 & (bytes == 2 ? 0xFFFF : 0xFF);
    run[index * bytes / 4] |= piece << index * bytes % 4 * 8;
  }
}
