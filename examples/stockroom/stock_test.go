package stockroom

import (
	"errors"
	"reflect"
	"testing"
)

func workshop() *Stock {
	return New(Part{Name: "bolt", Count: 10}, Part{Name: "nut", Count: 2}, Part{Name: "hinge", Count: 1})
}

func TestLeadDays(t *testing.T) {
	t.Run("made here", func(t *testing.T) {
		if days := (&Part{}).LeadDays(); days != 0 {
			t.Errorf("got %d days", days)
		}
	})
	t.Run("ordered", func(t *testing.T) {
		if days := (&Part{Supplier: &Supplier{Days: 3}}).LeadDays(); days != 3 {
			t.Errorf("got %d days", days)
		}
	})
}

func TestTake(t *testing.T) {
	stock := workshop()
	if err := stock.Take("bolt", 10); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"bolt", "rivet"} {
		if err := stock.Take(name, 1); !errors.Is(err, ErrShort) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if stock.Moves() != 1 {
		t.Errorf("got %d moves", stock.Moves())
	}
}

func TestLowLeavesOutRetiredParts(t *testing.T) {
	stock := workshop()
	stock.Retire("hinge")
	if low := stock.Low(3); !reflect.DeepEqual(low, []string{"nut"}) {
		t.Errorf("got %v", low)
	}
}
