package stockroom

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Line asks for some of one part.
type Line struct {
	Name  string
	Count int
}

// ReadOrder reads lines such as "12 bolt", and closes the source.
func ReadOrder(source io.ReadCloser) ([]Line, error) {
	var lines []Line
	scanner := bufio.NewScanner(source)
	for scanner.Scan() {
		text := strings.TrimSpace(scanner.Text())
		if text == "" || strings.HasPrefix(text, "#") {
			continue
		}
		var line Line
		if _, err := fmt.Sscan(text, &line.Count, &line.Name); err != nil {
			source.Close()
			return nil, fmt.Errorf("line %q: %w", text, err)
		}
		lines = append(lines, line)
	}
	if err := scanner.Err(); err != nil {
		source.Close()
		return nil, err
	}
	return lines, source.Close()
}

// Largest gives the position of the line that asks for most, or -1 if there is none.
func Largest(lines []Line) int {
	found, most := -1, 0
	for i := 0; i < len(lines); i++ {
		if lines[i].Count > most {
			found, most = i, lines[i].Count
		}
	}
	return found
}

// Boxes is how many boxes of a size the count fills. Loose goods have the size 0, and need none.
func Boxes(count, size int) int {
	if size == 0 {
		return 0
	}
	return (count + size - 1) / size
}
