// print_kernel_digests FILE
#include <iostream>

#include "conformance/kernel_digests.h"
#include "files/file.h"

int main(int argc, char** argv) {
  using namespace isobit::tools;
  if (argc != 2) return 2;
  for (const KernelDigest& kernel : kernel_digests(read_text(argv[1]))) {
    std::cout << kernel.architecture << ' ' << kernel.symbol << ' ' << kernel.sha256 << '\n';
  }
}
