#pragma once

#include <gtest/gtest.h>

#include <midframe/midframe.hpp>
#include <string>

namespace mf::test {

template <class Call>
void expect_failure(mf_status status, const std::string& words, const Call& call) {
  try {
    call();
    ADD_FAILURE() << "there was no failure about '" << words << "'";
  } catch (const midframe::Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos)
        << error.what() << "\nlacks: " << words;
  }
}

}  // namespace mf::test
