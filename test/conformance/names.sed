# The only changes made to UCX's tests: its lists of transport, component and
# connection manager names become ours, and one fixture is repaired. tcp stays, as
# a control.

/^#define UCT_TEST_NO_SELF_TLS /,/[^\]$/c\
#define UCT_TEST_NO_SELF_TLS tcp, usnic_ud, ib_ud

s/^#define UCT_TEST_CMS .*/#define UCT_TEST_CMS tcp, sockcm/

/^#define UCT_MD_INSTANTIATE_TEST_CASE(/,/[^\]$/c\
#define UCT_MD_INSTANTIATE_TEST_CASE(_test_case) \\\
    UCS_PP_FOREACH(_UCT_MD_INSTANTIATE_TEST_CASE, _test_case, usnic, ibud, sockcm)

/^#define UCP_INSTANTIATE_TEST_CASE(/,/[^\]$/c\
#define UCP_INSTANTIATE_TEST_CASE(_test_case) \\\
    UCP_INSTANTIATE_TEST_CASE_TLS(_test_case, tcp, "tcp") \\\
    UCP_INSTANTIATE_TEST_CASE_TLS(_test_case, usnic_ud, "usnic_ud") \\\
    UCP_INSTANTIATE_TEST_CASE_TLS(_test_case, ib_ud, "ib_ud")

/^#define UCP_INSTANTIATE_TEST_CASE_GPU_AWARE(/,/[^\]$/c\
#define UCP_INSTANTIATE_TEST_CASE_GPU_AWARE UCP_INSTANTIATE_TEST_CASE

/^#define UCP_INSTANTIATE_ALL_TEST_CASE(/,/\*\/$/c\
#define UCP_INSTANTIATE_ALL_TEST_CASE UCP_INSTANTIATE_TEST_CASE

/^#define UCP_INSTANTIATE_CM_TEST_CASE(/,/[^\]$/c\
#define UCP_INSTANTIATE_CM_TEST_CASE UCP_INSTANTIATE_TEST_CASE

# The transports that may listen on a device without RDMA.
/int is_skip_interface(/,/return skip/s/!has_transport("tcp")/& \&\& !has_transport("usnic_ud")/

# For a memory domain with UCT_MD_FLAG_SOCKADDR, the fixture reads the settings of
# a transport with no name, which libuct can no longer find for any component.
/^uct_test::uct_test(/,/^}/s/if (md_attr.cap.flags & UCT_MD_FLAG_SOCKADDR)/if (false)/
