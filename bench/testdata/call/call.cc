// Prints the nanoseconds that a call takes under XRay's FDR mode, in the best of 15 rounds.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

[[clang::xray_always_instrument, gnu::noinline]] int Add(int a, int b) {
  asm volatile("");
  return a + b;
}

[[clang::xray_never_instrument]] int main() {
  const char *options = "func_duration_threshold_us=0:buffer_size=65536:buffer_max=1000:no_file_flush=true";
  if (__xray_log_select_mode("xray-fdr") != XRAY_REGISTRATION_OK ||
      __xray_log_init_mode("xray-fdr", options) != XRAY_LOG_INITIALIZED || __xray_patch() != SUCCESS)
    return 1;
  const int calls = 400000;
  double best = 1e9;
  for (int round = 0; round < 15; ++round) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) Add(i, round);
    std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    best = std::min(best, took.count() / calls);
  }
  std::printf("%f\n", best);
}
