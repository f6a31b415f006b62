#include <assert.h>
#include <stddef.h>

#include "playlist.h"

int main(void)
{
    assert(tag_rating("4", 0) == 4 && tag_rating(NULL, 1) == -1);
    assert(tag_score(8, 3) == 4);
    return 0;
}
