AC_PREREQ([2.69])
AC_INIT([gpucd], [0.2.0])
AC_CONFIG_SRCDIR([src/device/backend.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_CHECK_MODULES([LIBRARIES], [libcjson libarchive libisal libxxhash libutf8proc])
dnl It is opened on demand, not linked.
AC_CHECK_LIB([:libopenblas.so.0], [dpotrf_], [:], [AC_MSG_ERROR([OpenBLAS is missing (libopenblas0-pthread)])])
PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [build the CPU backend alone])], [], [with_cuda=check])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [flags for the CUDA compiler])
AC_ARG_VAR([CUDA_ARCHS], [GPU architectures to build for, ascending, the last also as PTX; or "native"])
AS_IF([test "$with_cuda" = no], [NVCC=],
      [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])])
AS_IF([test -z "$NVCC" && test "$with_cuda" = yes], [AC_MSG_ERROR([nvcc was not found; set NVCC])])
AS_IF([test -n "$NVCC"], [
    : "${NVCCFLAGS=-O3}"
    cuda_version=$("$NVCC" --version | sed -n -E 's/.*release ([[0-9.]]+).*/\1/p')
    AS_IF([test "0${cuda_version%%.*}" -lt 12],
          [AC_MSG_ERROR([gpucd needs CUDA 12.0 or later, and $NVCC has ${cuda_version:-no version}; set NVCC, or give --without-cuda])])
    known_archs=$("$NVCC" --list-gpu-arch | sed 's/^compute_//' | sort -n)
    # Code for one architecture runs on the later ones of its generation, and PTX on all later ones.
    AS_CASE([$CUDA_ARCHS],
        [""], [CUDA_ARCHS=$(echo "$known_archs" | grep -x -E '75|80|90|100|110|120' | xargs)],
        [native], [
            local_archs=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d .)
            CUDA_ARCHS=$(echo "$known_archs" | grep -x -F "${local_archs:-none}" | xargs)])
    : "${CUDA_ARCHS:=75}"
    for arch in $CUDA_ARCHS; do
        CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$arch,code=sm_$arch"
    done
    CUDA_GENCODE="$CUDA_GENCODE -gencode arch=compute_$arch,code=compute_$arch"
    # Only nvcc knows where its own runtime is. Naming the file keeps the linker from taking another toolkit's.
    for folder in $("$NVCC" --dryrun -o conftest conftest.o 2>&1 | sed -n 's/^#\$ LIBRARIES=//p' | tr -d '"'); do
        AS_IF([test -z "$cuda_runtime" && test -f "${folder#-L}/libcudart_static.a"],
              [cuda_runtime=$(readlink -f "${folder#-L}/libcudart_static.a")])
    done
    AS_IF([test -z "$cuda_runtime"], [AC_MSG_ERROR([the toolkit of $NVCC lacks libcudart_static.a])])
    CUDA_LIBS="$cuda_runtime -lstdc++ -ldl -lrt"
    echo '__global__ void kernel() {}' > conftest.cu
    AS_IF(["$NVCC" -std=c++17 $CUDA_GENCODE $NVCCFLAGS -c -o conftest.o conftest.cu >&AS_MESSAGE_LOG_FD 2>&1], [],
          [AC_MSG_ERROR([$NVCC cannot compile (see config.log); if it refuses this C++ compiler, name an older one with NVCCFLAGS="-O3 -ccbin g++-12"])])
    rm -f conftest.cu conftest.o
], [CUDA_ARCHS=])
AC_DEFINE_UNQUOTED([GPUCD_CUDA_VERSION], ["${cuda_version:-none}"], [The version of the CUDA toolkit])
AC_DEFINE_UNQUOTED([GPUCD_CUDA_ARCHS], ["${CUDA_ARCHS:-none}"], [The GPU architectures built for])
AC_SUBST([CUDA_GENCODE])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])

AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [leave out the module for mpirun])], [], [with_mpi=check])
have_mpi=no
AS_IF([test "$with_mpi" != no], [PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes], [have_mpi=no])])
AS_IF([test "$have_mpi" = no && test "$with_mpi" = yes], [AC_MSG_ERROR([Open MPI was not found])])
AS_IF([test "$have_mpi" = yes], [mpi_flag=1], [mpi_flag=0])
AC_DEFINE_UNQUOTED([GPUCD_HAS_MPI], [$mpi_flag], [Whether the module for mpirun is built])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])

AC_ARG_WITH([arrow], [AS_HELP_STRING([--with-arrow=FOLDER],
            [read Parquet and Arrow with the pyarrow package in FOLDER, and not with the system's Arrow C++])],
            [], [with_arrow=check])
AC_ARG_VAR([CXX], [the C++ compiler, for Boost.Math and the Arrow module])
AC_ARG_VAR([CXXFLAGS], [its flags])
: "${CXX:=c++}" "${CXXFLAGS=-O2}"
AS_IF([$CXX $CPPFLAGS -include boost/math/distributions/students_t.hpp -x c++ -E /dev/null >/dev/null 2>&AS_MESSAGE_LOG_FD], [],
      [AC_MSG_ERROR([Boost.Math or a C++ compiler is missing (libboost-math-dev, g++)])])
have_arrow=no
AS_CASE([$with_arrow], [no], [],
    [check | yes], [PKG_CHECK_MODULES([ARROW], [parquet >= 21], [have_arrow=yes], [have_arrow=no])],
    [with_arrow=$(readlink -f "$with_arrow")
     ARROW_COPIES=$(ls "$with_arrow"/libparquet.so.* "$with_arrow"/libarrow.so.* 2>/dev/null | grep -E 'so\.[[0-9]]+$' | xargs)
     ARROW_CFLAGS="-isystem $with_arrow/include"
     ARROW_LIBS=$ARROW_COPIES
     ARROW_RPATH="-Wl,-rpath,$with_arrow"
     AS_IF([test -n "$ARROW_COPIES" && test -f "$with_arrow/include/parquet/arrow/reader.h"], [have_arrow=yes])])
AS_IF([test "$have_arrow" = no && test "$with_arrow" != no && test "$with_arrow" != check],
      [AC_MSG_ERROR([Arrow C++ 21 or later was not found; give --with-arrow the folder of a pyarrow package])])
AS_IF([test "$have_arrow" = yes], [arrow_flag=1], [arrow_flag=0])
AC_DEFINE_UNQUOTED([GPUCD_HAS_ARROW], [$arrow_flag], [Whether the module for Parquet and Arrow is built])
AC_SUBST([ARROW_COPIES])
AC_SUBST([ARROW_RPATH])
AC_SUBST([with_arrow])
AM_CONDITIONAL([HAVE_ARROW], [test "$have_arrow" = yes])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile gpucd.pc:src/api/gpucd.pc.in])
AC_OUTPUT
AC_MSG_NOTICE([CUDA: ${NVCC:-no}; MPI: $have_mpi; Arrow: $have_arrow; tests: $have_criterion])
