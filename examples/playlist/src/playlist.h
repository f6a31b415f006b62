#ifndef PLAYLIST_H
#define PLAYLIST_H

struct song {
    char *title;
    int seconds;
};

/* A removed song leaves a gap, so that the others keep their places. */
struct playlist {
    struct song **songs;
    int capacity;
    int count;
};

struct playlist *playlist_new(int capacity);
void playlist_free(struct playlist *list);
int playlist_add(struct playlist *list, const char *title, int seconds);
void playlist_remove(struct playlist *list, int place);
int playlist_seconds(const struct playlist *list);
int playlist_share(const struct playlist *list, int listeners);
void playlist_lengths(const struct playlist *list, int *lengths, int count);
int song_is_longer(const struct song *song, const struct song *other);

int tag_rating(const char *tag, int strict);
int tag_score(int stars, int votes);

#endif
