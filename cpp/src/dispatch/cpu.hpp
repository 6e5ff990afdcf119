// Which levels of the x86-64 psABI a CPU has. The compilers' __builtin_cpu_supports cannot name
// all of their features, so CPUID is asked directly.
#pragma once

#ifdef __x86_64__

#include <cpuid.h>

namespace sparsecode {

struct CpuFeatures {
  /// ECX of CPUID's leaf 1, EBX of leaf 7, and ECX of leaf 0x80000001.
  unsigned basic = 0;
  unsigned structured = 0;
  unsigned extended = 0;
  /// XCR0: the registers that the operating system saves.
  unsigned saved_registers = 0;

  [[nodiscard]] constexpr bool include(const CpuFeatures& wanted) const {
    return ((wanted.basic & ~basic) | (wanted.structured & ~structured) |
            (wanted.extended & ~extended) | (wanted.saved_registers & ~saved_registers)) == 0;
  }
};

/// All that -march=x86-64-v3 lets the compiler use, v2 included.
inline constexpr CpuFeatures kX86V3 = {
    .basic = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B |
             bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_XSAVE | bit_OSXSAVE,
    .structured = bit_AVX2 | bit_BMI | bit_BMI2,
    .extended = bit_LAHF_LM | bit_LZCNT,
    .saved_registers = 0b110,  // XMM and YMM
};

inline constexpr CpuFeatures kX86V4 = {
    .basic = kX86V3.basic,
    .structured =
        kX86V3.structured | bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL,
    .extended = kX86V3.extended,
    .saved_registers = kX86V3.saved_registers | 0b1110'0000,  // the masks, and both parts of ZMM
};

inline CpuFeatures cpu_features() {
  CpuFeatures cpu;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0) cpu.basic = ecx;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0) cpu.structured = ebx;
  if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) != 0) cpu.extended = ecx;
  if ((cpu.basic & bit_OSXSAVE) != 0)
    __asm__ volatile("xgetbv" : "=a"(cpu.saved_registers), "=d"(edx) : "c"(0));
  return cpu;
}

}  // namespace sparsecode

#endif
