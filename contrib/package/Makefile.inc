dist_pkgdata_DATA = contrib/ucx_fabrics.lua

modulefiledir          = $(datadir)/modulefiles/$(PACKAGE)
nodist_modulefile_DATA = modulefile/$(VERSION)
CLEANFILES            += modulefile/$(VERSION)

# An older UCX would warn of a variable that it does not know.
if !UCX_HAS_PLUGINS
MODULEFILE_EDIT = -e /UCX_PLUGIN_PATH/d
endif

modulefile/$(VERSION): contrib/package/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) modulefile && sed $(MODULEFILE_EDIT) \
	    -e 's|@''VERSION@|$(VERSION)|; s|@''UCX_VERSION@|$(UCX_VERSION)|' \
	    -e 's|@''bindir@|$(bindir)|; s|@''mandir@|$(mandir)|' \
	    -e 's|@''pkglibdir@|$(pkglibdir)|' \
	    $(srcdir)/contrib/package/modulefile.in >$@
