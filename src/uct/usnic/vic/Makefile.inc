noinst_LTLIBRARIES += src/uct/usnic/vic/libusnic_vic.la
src_uct_usnic_vic_libusnic_vic_la_SOURCES = \
    src/uct/usnic/vic/vic.c \
    src/uct/usnic/vic/vic.h \
    src/uct/usnic/vic/vic_context.c \
    src/uct/usnic/vic/vic_context.h \
    src/uct/usnic/vic/vic_hw.h \
    src/uct/usnic/vic/vic_qp.c \
    src/uct/usnic/vic/vic_qp.h \
    src/uct/usnic/vic/vic_ring.h \
    src/uct/usnic/vic/vic_sysfs.c \
    src/uct/usnic/vic/vic_sysfs.h \
    src/uct/usnic/vic/vic_verbs.c \
    src/uct/usnic/vic/vic_verbs.h
