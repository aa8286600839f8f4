noinst_HEADERS += src/uct/compat/compat_iface.h src/uct/compat/compat_md.h
