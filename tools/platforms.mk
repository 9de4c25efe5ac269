# The Makefile's targets for other processors, C libraries and compilers; see docs/platforms.md.

MODELS ?= $(wildcard ../shared/cases)

.PHONY: test-platforms test-aarch64 test-aarch64-kernels test-musl test-no-avx test-no-avx-quick
.PHONY: test-clang

test-platforms: test-aarch64 test-musl test-no-avx test-clang

# $(call build_for,FOLDER,CMAKE_OPTIONS,TARGETS)
define build_for
	cmake -S . -B $(BUILD)/$(1) -G Ninja --log-level=WARNING --no-warn-unused-cli \
	  -DTENON_WERROR=ON -DTENON_REFERENCE= $(2) $(CMAKE_FLAGS)
	cmake --build $(BUILD)/$(1) --parallel $(JOBS) --target $(3)
endef

# $(call check_programs,EMULATOR,BUILD_FOLDER,REPLAY_OPTIONS)
define check_programs
	$(1) $(2)/bin/tenon check examples/shapes/model
	$(if $(MODELS),$(TENON_PYTHON) tools/replay.py $(3) $(MODELS) \
	  --driver "$(1) $(abspath $(2))/bin/model_driver")
endef

# Tests that take too long under QEMU, or are not of this build.
NOT_EMULATED = -E '^(kernel|reference|emulated|fuzz)_|^reliability_(.*fault|mistakes)$$'

ARM_SYSROOT = $(abspath $(BUILD))/arm64-sysroot
ARM_OPTIONS = -DCMAKE_TOOLCHAIN_FILE=cmake/toolchains/aarch64.cmake -DCMAKE_SYSROOT=$(ARM_SYSROOT)

test-aarch64 test-aarch64-kernels: export TENON_EMULATED_ISA = neon

test-aarch64-kernels:
	@tools/setup.sh aarch64
	@tools/arm64_sysroot.sh $(ARM_SYSROOT)
	$(call build_for,aarch64,$(ARM_OPTIONS),kernel_tests)
	$(CTEST) $(BUILD)/aarch64 -R '^kernel_'

test-aarch64: test-tools
	@tools/setup.sh aarch64
	@tools/arm64_sysroot.sh $(ARM_SYSROOT)
	$(call build_for,aarch64,$(ARM_OPTIONS),tenon model_driver tests)
	$(CTEST) $(BUILD)/aarch64 $(NOT_EMULATED)
	$(call check_programs,qemu-aarch64 -cpu cortex-a53 -L $(ARM_SYSROOT),$(BUILD)/aarch64)

# The published models that need Snappy or libjpeg.
NEED_LIBRARIES = serving-half-plus-two-cpu serving-half-plus-two-tf2 stfs-jpeg-classifier

test-musl: export TENON_TESTS_BARE = 1
test-musl: test-tools
	@tools/setup.sh musl
	$(call build_for,musl,-DCMAKE_TOOLCHAIN_FILE=cmake/toolchains/musl.cmake,tenon model_driver tests)
	$(CTEST) $(BUILD)/musl -E '^reliability_kernel_fault$$'
	$(call check_programs,,$(BUILD)/musl,$(addprefix --skip ,$(NEED_LIBRARIES)))

test-clang: test-tools
	@tools/setup.sh clang
	$(call build_for,clang,-DCMAKE_C_COMPILER=clang,tensorflow tenon model_driver tests)
	$(CTEST) $(BUILD)/clang
	$(OP_CASES) $(BUILD)/clang/lib/libtensorflow.so.2
	$(call check_programs,,$(BUILD)/clang)

# The ordinary build. qemu64 has SSE3 and no more; Nehalem has SSE 4.2.
test-no-avx test-no-avx-quick: export TENON_EMULATED_ISA = portable

test-no-avx-quick: all
	@tools/setup.sh no-avx
	$(COMPILE) --target unit_platform unit_crc32c unit_convolution
	TENON_EMULATOR="qemu-x86_64 -cpu qemu64" $(CTEST) $(BUILD) -R '^unit_(platform|crc32c|convolution)$$'
	for cpu in qemu64 Nehalem; do \
	  qemu-x86_64 -cpu $$cpu $(BUILD)/bin/tenon run examples/shapes/model \
	    pixels=examples/shapes/picture.png --top 1 --labels examples/shapes/labels.txt | \
	    grep star || exit; \
	done

# OpenBLAS takes qemu64 for an Opteron, and its kernels for that crash there.
test-no-avx: export OPENBLAS_CORETYPE = Prescott
test-no-avx: test-no-avx-quick test-tools
	$(COMPILE) --target model_driver tests
	for cpu in qemu64 Nehalem; do \
	  TENON_EMULATOR="qemu-x86_64 -cpu $$cpu" $(CTEST) $(BUILD) $(NOT_EMULATED) || exit; \
	done
	$(call check_programs,qemu-x86_64 -cpu qemu64,$(BUILD))
