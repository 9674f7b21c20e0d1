AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(LIBRARIES_CFLAGS)
AM_CFLAGS = -std=c11 -fopenmp -pthread -fno-math-errno -Wall -Wextra -Wshadow
LDADD = libgpucd.a $(LIBRARIES_LIBS) $(CUDA_LIBS) -ldl -lm
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES = libgpucd.a
libgpucd_a_SOURCES =
EXTRA_DIST = $(wildcard $(srcdir)/src/*/*.h $(srcdir)/tests/*.h $(srcdir)/tests/*/*.h)
CLEANFILES =

include src/engine.am
include src/solver/search.am
include src/io/files.am
include src/table/files.am
include src/cli/files.am
include tests/files.am
include bench/files.am
