/* The Clang Static Analyzer has two findings here, for specs/confirm.toml to tell apart. */
#include "playlist.h"

#include <stddef.h>

/* A true one: without `strict`, a missing tag is read all the same. */
int tag_rating(const char *tag, int strict)
{
    if (tag == NULL && strict) {
        return -1;
    }
    return tag[0] - '0';
}

/* A false one: the product of two neighbours is even, so the weight is never zero. */
int tag_score(int stars, int votes)
{
    unsigned count = (unsigned)votes;
    int weight = 0;

    if (count * (count + 1) % 2 == 0) {
        weight = 2;
    }
    return stars / weight;
}
