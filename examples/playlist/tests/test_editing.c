#include <assert.h>
#include <stddef.h>

#include "playlist.h"

int main(void)
{
    struct playlist *list = playlist_new(2);
    int taken = playlist_add(list, "", 60);

    taken += playlist_add(list, "Silence", 0);
    assert(taken == 0);
    taken += playlist_add(list, "Dawn", 200);
    taken += playlist_add(list, "Noon", 100);
    taken += playlist_add(list, "Dusk", 300);
    assert(taken == 2 && list->count == 2);
    assert(song_is_longer(list->songs[0], list->songs[1]));
    playlist_remove(list, 0);
    playlist_remove(list, 0);
    playlist_free(list);
    playlist_free(NULL);
    return 0;
}
