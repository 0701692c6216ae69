package lines

// slide gives each run of changed lines a fixed place, where repeated lines allow it several. Otherwise an edit that both sides made
// could be found at two places, and be made twice. The place is git's: opposite a change in the other text if it can be, so that
// the two make one hunk, and otherwise as far down as it goes.
func slide(text []int, changed, changedInOther []bool) {
	// A gap lies between two unchanged lines. Both texts have the same gaps.
	opposite := []bool{false}
	for _, is := range changedInOther {
		if is {
			opposite[len(opposite)-1] = true
		} else {
			opposite = append(opposite, false)
		}
	}
	r := run{text: text, changed: changed}
	for r.start < len(text) {
		r.end = endOfRun(changed, r.start)
		if r.end > r.start {
			r.settle(opposite)
		}
		r.start = r.end + 1
		r.gap++
	}
}

// run is the changed lines in one gap. It takes in any other run that it comes to touch.
type run struct {
	text    []int
	changed []bool
	span
	gap int
}

func (r *run) settle(opposite []bool) {
	var lastOpposite int
	for size := 0; size != r.end-r.start; { // A run that has grown may be able to go further.
		size = r.end - r.start
		for r.start > 0 && r.text[r.start-1] == r.text[r.end-1] {
			r.up()
		}
		lastOpposite = -1
		for {
			if opposite[r.gap] {
				lastOpposite = r.gap
			}
			if r.end == len(r.text) || r.text[r.start] != r.text[r.end] {
				break
			}
			r.down()
		}
	}
	for lastOpposite >= 0 && r.gap > lastOpposite {
		r.up()
	}
}

func (r *run) up() {
	r.start--
	r.end--
	r.gap--
	r.changed[r.start], r.changed[r.end] = true, false
	for r.start > 0 && r.changed[r.start-1] {
		r.start--
	}
}

func (r *run) down() {
	r.changed[r.start], r.changed[r.end] = false, true
	r.start++
	r.gap++
	r.end = endOfRun(r.changed, r.end)
}
