// Hides a specialisation constant from Slang 2026.14, which can exhaust memory while it writes the WGSL of a
// named value that is made of such constants alone.
#ifdef WGSL
int unfolded(int value) { __intrinsic_asm "$0"; }
#else
int unfolded(int value) { return value; }
#endif
