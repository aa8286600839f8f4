/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The program is short, so it is spelt out and the build needs no compiler for
 * BPF. */

#include "xdp_code.h"

#include <ucs_ext/net/frame.h>

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stddef.h>

/* clang-format off */
#define INSN(_code, _dst, _src, _off, _imm) \
    {.code = (_code), .dst_reg = (_dst), .src_reg = (_src), .off = (_off), \
     .imm = (_imm)}

#define SET(_dst, _imm)  INSN(BPF_ALU64 | BPF_MOV, _dst, 0, 0, _imm)
#define COPY(_dst, _src) INSN(BPF_ALU64 | BPF_MOV | BPF_X, _dst, _src, 0, 0)
#define ADD(_dst, _imm)  INSN(BPF_ALU64 | BPF_ADD, _dst, 0, 0, _imm)
#define NTOHS(_dst)      INSN(BPF_ALU | BPF_END | BPF_TO_BE, _dst, 0, 0, 16)
#define CALL(_function)  INSN(BPF_JMP | BPF_CALL, 0, 0, 0, _function)
#define EXIT()           INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
#define SET_MAP(_dst, _fd) \
    INSN(BPF_LD | BPF_DW, _dst, BPF_PSEUDO_MAP_FD, 0, _fd), INSN(0, 0, 0, 0, 0)
#define LOAD(_size, _dst, _src, _off) \
    INSN(BPF_LDX | BPF_MEM | (_size), _dst, _src, _off, 0)
#define STORE(_dst, _off, _src) \
    INSN(BPF_STX | BPF_MEM | BPF_W, _dst, _src, _off, 0)

/* A jump holds a label in place of its offset until it is assembled. */
#define LABEL_CODE    0xff
#define LABEL(_label) INSN(LABEL_CODE, 0, 0, _label, 0)
#define GOTO(_label)  INSN(BPF_JMP | BPF_JA, 0, 0, _label, 0)
#define IF(_dst, _op, _imm, _label) INSN(BPF_JMP | (_op), _dst, 0, _label, _imm)
#define IF_REG(_dst, _op, _src, _label) \
    INSN(BPF_JMP | BPF_X | (_op), _dst, _src, _label, 0)

#define PASS_IF_SHORTER(_size) \
    COPY(TMP, FRAME), ADD(TMP, _size), IF_REG(TMP, BPF_JGT, END, L_PASS)
#define PASS_UNLESS(_size, _off, _value) \
    LOAD(_size, TMP, FRAME, _off), IF(TMP, BPF_JNE, _value, L_PASS)
#define PASS_UNLESS_OURS(_size, _off, _field) \
    LOAD(_size, TMP, FRAME, _off), LOAD(BPF_W, OURS, SLOT, IN_SLOT(_field)), \
    IF_REG(TMP, BPF_JNE, OURS, L_PASS)

#define IN_CONTEXT(_field) offsetof(struct xdp_md, _field)
#define IN_SLOT(_field)    offsetof(uct_usnic_xdp_slot_t, _field)
#define IN_IPV4(_field)    (ETH_HLEN + offsetof(struct iphdr, _field))
#define IN_IPV6(_field)    (ETH_HLEN + offsetof(struct ip6_hdr, _field))
#define DEST_PORT(_header) \
    ((_header) - sizeof(struct udphdr) + offsetof(struct udphdr, dest))

/* Registers. Calls take 1 to 3, return in 0, and keep 6 and up. */
enum {
    RESULT = 0, ARG1 = 1, ARG2 = 2, ARG3 = 3, TMP = 1, FRAME = 2, END = 3,
    OURS = 4, SIZE = 5, CONTEXT = 6, SLOT = 7, QUEUE = 8, STACK = 10
};

enum { L_IPV6 = 1, L_OURS, L_LARGE, L_PASS, L_LAST };
/* clang-format on */


static unsigned uct_usnic_xdp_assemble(const struct bpf_insn *source,
                                       unsigned length, struct bpf_insn *insns)
{
    unsigned labels[L_LAST] = {0};
    unsigned i, count = 0;

    for (i = 0; i < length; ++i) {
        if (source[i].code == LABEL_CODE) {
            labels[source[i].off] = count;
        } else {
            insns[count++] = source[i];
        }
    }

    for (i = 0; i < count; ++i) {
        if ((BPF_CLASS(insns[i].code) == BPF_JMP) && (insns[i].off != 0)) {
            insns[i].off = (int16_t)(labels[insns[i].off] - (i + 1));
        }
    }
    return count;
}

unsigned uct_usnic_xdp_code(int slots_fd, int sockets_fd,
                            struct bpf_insn insns[UCT_USNIC_XDP_MAX_INSNS])
{
    /* clang-format off */
    const struct bpf_insn source[] = {
        COPY(CONTEXT, ARG1),
        LOAD(BPF_W, QUEUE, CONTEXT, IN_CONTEXT(rx_queue_index)),
        STORE(STACK, -4, QUEUE),
        SET_MAP(ARG1, slots_fd), COPY(ARG2, STACK), ADD(ARG2, -4),
        CALL(BPF_FUNC_map_lookup_elem),
        IF(RESULT, BPF_JEQ, 0, L_PASS),
        COPY(SLOT, RESULT),
        LOAD(BPF_W, FRAME, CONTEXT, IN_CONTEXT(data)),
        LOAD(BPF_W, END, CONTEXT, IN_CONTEXT(data_end)),

        PASS_IF_SHORTER(UCSX_FRAME_IPV4_HEADER),
        LOAD(BPF_H, TMP, FRAME, offsetof(struct ether_header, ether_type)),
        IF(TMP, BPF_JEQ, htons(ETHERTYPE_IPV6), L_IPV6),
        IF(TMP, BPF_JNE, htons(ETHERTYPE_IP), L_PASS),
        PASS_UNLESS(BPF_B, ETH_HLEN, 0x45), /* Version 4, with no options */
        PASS_UNLESS(BPF_B, IN_IPV4(protocol), IPPROTO_UDP),
        LOAD(BPF_H, TMP, FRAME, IN_IPV4(frag_off)),
        IF(TMP, BPF_JSET, htons(IP_MF | IP_OFFMASK), L_PASS),
        PASS_UNLESS_OURS(BPF_H, DEST_PORT(UCSX_FRAME_IPV4_HEADER), port),
        PASS_UNLESS_OURS(BPF_W, IN_IPV4(daddr), ipv4),
        LOAD(BPF_H, SIZE, FRAME, IN_IPV4(tot_len)), NTOHS(SIZE),
        GOTO(L_OURS),

    LABEL(L_IPV6),
        PASS_IF_SHORTER(UCSX_FRAME_IPV6_HEADER),
        PASS_UNLESS(BPF_B, IN_IPV6(ip6_nxt), IPPROTO_UDP),
        PASS_UNLESS_OURS(BPF_H, DEST_PORT(UCSX_FRAME_IPV6_HEADER), port),
        PASS_UNLESS_OURS(BPF_W, IN_IPV6(ip6_dst), ipv6[0]),
        PASS_UNLESS_OURS(BPF_W, IN_IPV6(ip6_dst) + 4, ipv6[1]),
        PASS_UNLESS_OURS(BPF_W, IN_IPV6(ip6_dst) + 8, ipv6[2]),
        PASS_UNLESS_OURS(BPF_W, IN_IPV6(ip6_dst) + 12, ipv6[3]),
        LOAD(BPF_H, SIZE, FRAME, IN_IPV6(ip6_plen)), NTOHS(SIZE),
        ADD(SIZE, sizeof(struct ip6_hdr)),

    LABEL(L_OURS),
        IF(SIZE, BPF_JGT, UCT_USNIC_XDP_MAX_FRAME - ETH_HLEN, L_LARGE),
        LOAD(BPF_W, TMP, SLOT, IN_SLOT(divert)),
        IF(TMP, BPF_JNE, UCT_USNIC_XDP_DIVERT_OFF, L_PASS),
        /* The kernel takes a dead rank's socket out of the map. */
        SET_MAP(ARG1, sockets_fd), COPY(ARG2, QUEUE), SET(ARG3, XDP_PASS),
        CALL(BPF_FUNC_redirect_map),
        EXIT(),

    LABEL(L_LARGE),
        SET(TMP, UCT_USNIC_XDP_DIVERT_NEW), STORE(SLOT, IN_SLOT(divert), TMP),
    LABEL(L_PASS),
        SET(RESULT, XDP_PASS),
        EXIT()
    };
    /* clang-format on */

    UCS_STATIC_ASSERT(ucs_static_array_size(source) <= UCT_USNIC_XDP_MAX_INSNS);
    return uct_usnic_xdp_assemble(source, ucs_static_array_size(source), insns);
}
