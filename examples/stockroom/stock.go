// Package stockroom keeps count of the parts in a workshop.
package stockroom

import (
	"errors"
	"sort"
)

// ErrShort says that there is less of a part than was asked for.
var ErrShort = errors.New("not enough in stock")

// Supplier is where a part is ordered from.
type Supplier struct {
	Name string
	Days int
}

// Part is one kind of thing on the shelves.
type Part struct {
	Name     string
	Count    int
	Supplier *Supplier
}

// LeadDays is how long an order takes. A part made in the workshop has no supplier, and takes none.
func (p *Part) LeadDays() int {
	if p.Supplier == nil {
		return 0
	}
	return p.Supplier.Days
}

// Stock holds parts by name.
type Stock struct {
	parts map[string]*Part
	moves int
}

// New gives a stock of these parts.
func New(parts ...Part) *Stock {
	byName := make(map[string]*Part)
	for i := range parts {
		byName[parts[i].Name] = &parts[i]
	}
	return &Stock{parts: byName}
}

// Take hands out some of a part.
func (s *Stock) Take(name string, count int) error {
	part, known := s.parts[name]
	if !known || count > part.Count {
		return ErrShort
	}
	part.Count -= count
	s.moves++
	return nil
}

// Moves is how often something was taken.
func (s *Stock) Moves() int {
	return s.moves
}

// Retire stops keeping a part.
func (s *Stock) Retire(name string) {
	delete(s.parts, name)
}

// Low names the parts of which there are fewer than least, in alphabetical order.
func (s *Stock) Low(least int) []string {
	var names []string
	for _, part := range s.parts {
		if part.Count < least {
			names = append(names, part.Name)
		}
	}
	sort.Strings(names)
	return names
}
