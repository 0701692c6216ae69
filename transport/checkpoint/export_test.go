package checkpoint

// NamesIn returns the names of a sound batch's objects.
func NamesIn(packed []byte) (names []string) {
	objects, _ := unpack(packed)
	for _, o := range objects {
		names = append(names, o.name.String())
	}
	return names
}

// Names returns those of the objects that are in packs.
func (s *Store) Names() map[string]bool {
	names := map[string]bool{}
	_ = s.use(func() error {
		for name := range s.objects {
			names[name.String()] = true
		}
		return nil
	})
	return names
}

// Flush does what Take would, once more had come or more time had passed.
func (w Workspace) Flush() error { return w.receiving(w.flush) }
