package stockroom

import (
	"reflect"
	"strings"
	"testing"
)

type sheet struct {
	*strings.Reader
	closed bool
}

func (s *sheet) Close() error {
	s.closed = true
	return nil
}

func TestReadOrder(t *testing.T) {
	lines, err := ReadOrder(&sheet{Reader: strings.NewReader("# March\n12 bolt\n\n3 nut\n")})
	if want := []Line{{"bolt", 12}, {"nut", 3}}; err != nil || !reflect.DeepEqual(lines, want) {
		t.Errorf("got %v, %v", lines, err)
	}
}

func TestReadOrderClosesABadSheet(t *testing.T) {
	source := &sheet{Reader: strings.NewReader("some bolts\n")}
	if _, err := ReadOrder(source); err == nil || !source.closed {
		t.Errorf("got %v, and closed is %v", err, source.closed)
	}
}

func TestLargest(t *testing.T) {
	if at := Largest([]Line{{"nut", 3}, {"bolt", 12}, {"hinge", 4}}); at != 1 {
		t.Errorf("got %d", at)
	}
}

func TestBoxes(t *testing.T) {
	for size, want := range []int{0, 5, 3, 2} {
		if got := Boxes(5, size); got != want {
			t.Errorf("size %d: got %d, want %d", size, got, want)
		}
	}
}
