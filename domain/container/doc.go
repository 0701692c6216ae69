// Package container decides what happens to a resource's container next.
package container
