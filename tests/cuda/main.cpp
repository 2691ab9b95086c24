#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

// The stand-ins load cuDNN with a second C library, and OpenBLAS. Their exit handlers are no part
// of the test, and are skipped so that they can't hang it.
int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  std::fflush(nullptr);
  std::_Exit(status);
}
