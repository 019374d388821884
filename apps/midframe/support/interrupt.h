#pragma once

namespace midframe::tool {

// From here on, Ctrl-C, a hang-up or a request to terminate only sets a flag. A second one ends the process.
void watch_for_interrupts();

bool was_interrupted();

// Throws Interrupted once the flag is set.
void stop_if_interrupted();

}  // namespace midframe::tool
