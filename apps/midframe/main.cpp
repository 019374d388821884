#include <exception>
#include <iostream>
#include <new>

#include "arguments.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/interrupt.h"

int main(int count, char** arguments) {
  using namespace midframe::tool;
  try {
    watch_for_interrupts();
    const int status = parse_arguments(count, arguments)();
    if (!std::cout.flush()) fail("cannot write to standard output");
    return status;
  } catch (const WrongCall& error) {
    print_error(error.what());
    return kExitWrongCall;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kExitFailedJob;
}
