AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/include -I$(srcdir)/src $(LIBRARIES_CFLAGS)
AM_CFLAGS = -std=c11 -fopenmp -pthread -fPIC -fno-semantic-interposition -fno-math-errno -fno-trapping-math \
	-Wall -Wextra -Wshadow
LDADD = libgpucd.a $(LIBRARIES_LIBS) $(CUDA_LIBS) -lstdc++ -ldl -lm
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES = libgpucd.a
libgpucd_a_SOURCES =
libgpucd_a_LIBADD =
EXTRA_DIST = $(wildcard $(srcdir)/src/*/*.h $(srcdir)/src/*/*/*.h $(srcdir)/tests/*.h $(srcdir)/tests/*/*.h)
CLEANFILES =

dist_man_MANS = man/gpucd.1
dist_doc_DATA = README.md CONTRIBUTING.md
manualdir = $(docdir)/docs
dist_manual_DATA = $(wildcard $(srcdir)/docs/*.md)
completiondir = $(datadir)/bash-completion/completions
EXTRA_DIST += data man/completion.bash man/refresh scripts tests/requirements.txt pyproject.toml \
	python/gpucd/py.typed $(wildcard $(srcdir)/python/*.py $(srcdir)/python/*/*.py)

# It records CUDA_ARCHS.
$(wildcard gpu/*.o): config.h

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $(srcdir)/man/completion.bash '$(DESTDIR)$(completiondir)/gpucd'

install-data-hook:
	ln -sf libgpucd.so.0 '$(DESTDIR)$(libdir)/libgpucd.so'

uninstall-local:
	rm -f '$(DESTDIR)$(libdir)/libgpucd.so' '$(DESTDIR)$(completiondir)/gpucd'

# What was installed must work away from the source, with an empty environment.
installcheck-local:
	test -s '$(DESTDIR)$(man1dir)/gpucd.1' && test -s '$(DESTDIR)$(completiondir)/gpucd'
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && cd "$$folder" && \
	printf '1 1:1\n0 2:1\n' > two.svm && env -i '$(DESTDIR)$(bindir)/gpucd' train -q two.svm && \
	test "$$(env -i '$(DESTDIR)$(bindir)/gpucd' predict -q --type label two.svm | xargs)" = '1 0'

# Brings the manual page up to date with the option table.
.PHONY: manual
manual: gpucd
	$(srcdir)/man/refresh ./gpucd $(srcdir)/man/gpucd.1 > gpucd.1.new
	mv gpucd.1.new $(srcdir)/man/gpucd.1

include src/base/files.am
include src/model/files.am
include src/device/files.am
include src/comm/files.am
include src/io/files.am
include src/features/files.am
include src/call/files.am
include src/dataset/files.am
include src/dense/files.am
include src/solver/files.am
include src/train/files.am
include src/embedding/files.am
include src/api/files.am
include src/cli/files.am
include gpu/files.am
include tests/files.am
include bench/files.am
