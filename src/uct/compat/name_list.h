/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_NAME_LIST_H_
#define UCT_COMPAT_NAME_LIST_H_

/* Lists such as UCX_TLS, read with libc alone, since the loader does it too. */

#include <stdbool.h>
#include <string.h>

/* In UCX's lists '^' negates the whole, '\' turns off aliases for one name, and
 * ':' starts its modifier. @a list may be NULL. */
static inline bool uct_compat_list_names(const char *list, const char *name)
{
    const size_t length = strlen(name);
    const char *item;

    if ((list == NULL) || (list[0] == '^')) {
        return false;
    }

    for (item = list; *item != '\0'; item += strcspn(item, ",")) {
        item += strspn(item, ",\\");
        if ((strcspn(item, ",:") == length) &&
            (strncmp(item, name, length) == 0)) {
            return true;
        }
    }
    return false;
}

#endif
