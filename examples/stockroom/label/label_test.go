package label_test

import (
	"fmt"
	"testing"

	"example.com/stockroom/label"
)

func TestLargest(t *testing.T) {
	words := []string{"hex", "washer", "bolt"}
	for width, want := range []string{"-", "-", "-", "hex", "bolt"} {
		if got := label.Largest(words, width); got != want {
			t.Errorf("width %d: got %q, want %q", width, got, want)
		}
	}
}

func ExampleCode() {
	fmt.Println(label.Code("hex bolt"))
	// Output: HB
}
