// Writes an FDR log with XRay's runtime: workload CALLS [THREADS [BUFFER_SIZE BUFFERS]].
//
// The default buffers hold all calls of one thread in at most 16 blocks, which
// is as many as llvm-xray keeps in order.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#define TRACED [[clang::xray_always_instrument, gnu::noinline]]

namespace shop {

constexpr int kLayers = 8, kWidth = 25;

thread_local uint64_t state = 88172645463325252;
thread_local int64_t calls_left;

[[clang::xray_never_instrument]] inline uint64_t Random() {
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

void Dispatch(int layer, int index);

// Each of the 200 functions calls some of three in the next layer.
template <int N> TRACED void Step() {
  --calls_left;
  uint64_t dice = Random();
  for (int spins = dice % 64 == 0 ? dice >> 6 & 1023 : 0; spins > 0; --spins) Random();
  for (int i = 0; i < 3 && N / kWidth + 1 < kLayers; ++i)
    if (dice >> (20 + i) & 1) Dispatch(N / kWidth + 1, (N * 7 + i * 3) % kWidth);
  asm volatile("");  // no tail call
}

template <int... N> constexpr auto Table(std::integer_sequence<int, N...>) {
  return std::array<void (*)(), sizeof...(N)>{Step<N>...};
}

[[clang::xray_never_instrument]] void Dispatch(int layer, int index) {
  static constexpr auto table = Table(std::make_integer_sequence<int, kLayers * kWidth>());
  table[layer * kWidth + index]();
}

TRACED void Serve(int64_t calls) {
  for (calls_left = calls; calls_left > 0;) Dispatch(0, Random() % 3);
}

}  // namespace shop

[[clang::xray_never_instrument]] int main(int argc, char **argv) {
  if (argc < 2) return 2;
  int64_t calls = atoll(argv[1]), threads = argc > 2 ? atoll(argv[2]) : 1;
  int64_t size = argc > 4 ? atoll(argv[3]) : std::max<int64_t>(calls * 16 / 14, 1 << 16);
  int64_t buffers = argc > 4 ? atoll(argv[4]) : 16 + threads;
  std::string options = "func_duration_threshold_us=0:buffer_size=" + std::to_string(size) +
                        ":buffer_max=" + std::to_string(buffers);
  if (__xray_log_select_mode("xray-fdr") != XRAY_REGISTRATION_OK ||
      __xray_log_init_mode("xray-fdr", options.c_str()) != XRAY_LOG_INITIALIZED || __xray_patch() != SUCCESS) {
    fputs("cannot start XRay\n", stderr);
    return 1;
  }
  std::vector<std::thread> workers;
  for (int i = 0; i < threads; ++i) workers.emplace_back(shop::Serve, calls / threads);
  for (auto &worker : workers) worker.join();
  __xray_log_finalize();
  return __xray_log_flushLog() != XRAY_LOG_FLUSHED;
}
