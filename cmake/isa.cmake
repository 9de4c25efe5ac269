# Only the folders named after an instruction set are compiled for it, so the library loads on any
# CPU of its architecture and picks a level when it runs.
file(GLOB TENON_AVX2_SOURCES CONFIGURE_DEPENDS src/compute/avx2/*.c)
file(GLOB TENON_AVX512_SOURCES CONFIGURE_DEPENDS src/compute/avx512/*.c)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TENON_X86_64)

if(TENON_X86_64)
  set(TENON_AVX2_FLAGS -mavx2 -mfma -mf16c)
  set(TENON_AVX512_FLAGS ${TENON_AVX2_FLAGS} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
  set_property(SOURCE ${TENON_AVX2_SOURCES} PROPERTY COMPILE_OPTIONS ${TENON_AVX2_FLAGS})
  set_property(SOURCE ${TENON_AVX512_SOURCES} PROPERTY COMPILE_OPTIONS ${TENON_AVX512_FLAGS})
else()
  set_property(SOURCE ${TENON_AVX2_SOURCES} ${TENON_AVX512_SOURCES} PROPERTY HEADER_FILE_ONLY ON)
endif()
