// As failures.h, for calls below the public interface.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "base/error.h"

namespace mf::test {

template <class Call>
void expect_fault(Fault fault, const std::string& words, const Call& call) {
  try {
    call();
    ADD_FAILURE() << "there was no failure about '" << words << "'";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), fault) << error.what();
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos)
        << error.what() << "\nlacks: " << words;
  }
}

}  // namespace mf::test
