#include "playlist.h"

#include <stdlib.h>
#include <string.h>

static struct song *song_new(const char *title, int seconds)
{
    size_t length = strlen(title);
    struct song *song = malloc(sizeof *song);

    if (song == NULL) {
        return NULL;
    }
    song->title = malloc(length + 1);
    if (song->title == NULL) {
        free(song);
        return NULL;
    }
    memcpy(song->title, title, length + 1);
    song->seconds = seconds;
    if (length == 0 || seconds <= 0) {
        free(song->title);
        free(song);
        return NULL;
    }
    return song;
}

struct playlist *playlist_new(int capacity)
{
    struct playlist *list = calloc(1, sizeof *list);

    if (list == NULL) {
        return NULL;
    }
    list->songs = calloc((size_t)capacity, sizeof(struct song *));
    list->capacity = list->songs == NULL ? 0 : capacity;
    return list;
}

void playlist_remove(struct playlist *list, int place)
{
    struct song *song = list->songs[place];

    if (song == NULL) {
        return;
    }
    free(song->title);
    free(song);
    list->songs[place] = NULL;
}

void playlist_free(struct playlist *list)
{
    if (list == NULL) {
        return;
    }
    for (int place = 0; place < list->count; place++) {
        playlist_remove(list, place);
    }
    free(list->songs);
    free(list);
}

/* Says whether the song was taken. */
int playlist_add(struct playlist *list, const char *title, int seconds)
{
    struct song *song;

    if (list->count >= list->capacity) {
        return 0;
    }
    song = song_new(title, seconds);
    if (song == NULL) {
        return 0;
    }
    list->songs[list->count] = song;
    list->count++;
    return 1;
}

int playlist_seconds(const struct playlist *list)
{
    int total = 0;

    for (int place = 0; place < list->count; place++) {
        if (list->songs[place] == NULL) {
            continue;
        }
        total += list->songs[place]->seconds;
    }
    return total;
}

/* How long each of some listeners may choose the music. */
int playlist_share(const struct playlist *list, int listeners)
{
    if (listeners == 0) {
        return 0;
    }
    return playlist_seconds(list) / listeners;
}

void playlist_lengths(const struct playlist *list, int *lengths, int count)
{
    for (int place = 0; place < count; place++) {
        lengths[place] = list->songs[place] == NULL ? 0 : list->songs[place]->seconds;
    }
}

int song_is_longer(const struct song *song, const struct song *other)
{
    return song->seconds > other->seconds;
}
