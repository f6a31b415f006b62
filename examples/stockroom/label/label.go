// Package label writes what goes on a shelf's edge.
package label

import "strings"

// Largest gives the longest word that fits the width, or "-" if none does.
func Largest(words []string, width int) string {
	best := "-"
	for _, word := range words {
		if len(word) > width {
			continue
		}
		if len(word) > len(best) {
			best = word
		}
	}
	return best
}

// Code abbreviates a name to the first letters of its words.
func Code(name string) string {
	words := strings.Fields(name)
	letters := make([]string, len(words))
	for i, word := range words {
		letters[i] = string([]rune(word)[0])
	}
	return strings.ToUpper(strings.Join(letters, ""))
}
