package main

import "testing"

func TestGreetsEveryName(t *testing.T) {
	if got, want := greet([]string{"left", "right"}), "Hello, left and right!"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
