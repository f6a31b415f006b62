#include <assert.h>

#include "playlist.h"

int main(void)
{
    struct playlist *list = playlist_new(3);
    int lengths[3];

    playlist_add(list, "Dawn", 200);
    playlist_add(list, "Noon", 100);
    playlist_add(list, "Dusk", 300);
    playlist_remove(list, 1);
    assert(playlist_seconds(list) == 500);
    assert(playlist_share(list, 2) == 250 && playlist_share(list, 0) == 0);
    playlist_lengths(list, lengths, 3);
    assert(lengths[0] == 200 && lengths[1] == 0 && lengths[2] == 300);
    playlist_free(list);
    return 0;
}
