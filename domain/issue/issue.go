// Package issue decides what happens to a tracker's item next.
package issue
