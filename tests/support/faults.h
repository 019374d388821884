// As failures.h, for calls below the public interface.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "base/error.h"

namespace mf::test {

// Returns the message, for a test that knows more of it than `words`.
template <class Call>
std::string expect_fault(Fault fault, const std::string& words, const Call& call) {
  try {
    call();
    ADD_FAILURE() << "there was no failure about '" << words << "'";
    return {};
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), fault) << error.what();
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos)
        << error.what() << "\nlacks: " << words;
    return error.what();
  }
}

}  // namespace mf::test
