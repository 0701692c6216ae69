package checkpoint

import (
	"encoding/binary"
	"fmt"
	"slices"

	"agentsctl/domain/fault"
)

// Objects are sent in their stored form. For each object, a batch has an entry like that of a pack's index, followed by the
// object's bytes. For each object, a list of wants has the hash, followed by the largest possible size as a varint.

const (
	// maxObject is the size of the chunk list of a file of about 200 GB. It keeps a batch within one request.
	maxObject = 7 << 20
	// maxObjectBatch bounds the uncompressed size of a batch, since a few bytes can decompress to megabytes.
	maxObjectBatch = 2 * maxObject
)

var errTooManyWants = fault.New(fault.Invalid, "too many objects were asked for at once")

// object is a stored object in transit.
type object struct {
	name   hash
	stored []byte
	size   uint32
}

func (o object) append(to []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(append(to, o.name[:]...), uint64(len(o.stored))), uint64(o.size)), o.stored...)
}

// packed compresses data, if that makes it smaller. The result is valid until room or data is reused.
func packed(name hash, data []byte, room *[]byte) (object, error) {
	encoder, err := compressor()
	if err != nil {
		return object{}, err
	}
	*room = encoder.EncodeAll(data, (*room)[:0])
	if len(*room) < len(data) {
		return object{name, *room, uint32(len(data))}, nil
	}
	return object{name, data, uint32(len(data))}, nil
}

// open returns the object's bytes, checked against its hash. They are valid until room is reused.
func (o object) open(room *[]byte) ([]byte, error) {
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	data := o.stored
	if len(data) < int(o.size) {
		*room = slices.Grow((*room)[:0], int(o.size))
		data, err = decoder.DecodeAll(data, (*room)[:0:o.size]) // It stops at the capacity.
	}
	if err != nil || len(data) != int(o.size) || hashOf(data) != o.name {
		return nil, fmt.Errorf("object %.12s arrived damaged: it does not match its hash", o.name)
	}
	return data, nil
}

// unpack decodes a batch. It returns no objects unless all of them match their hashes.
func unpack(packed []byte) (objects []object, err error) {
	var total uint64
	for d := (decoder{data: packed}); len(d.data) > 0; {
		name, length, size := hash(d.take(uint64(len(hash{})))), d.number(), d.number()
		objects = append(objects, object{name, d.take(length), uint32(size)})
		total += size
		if d.failed || size > maxObject || length > size || total > maxObjectBatch {
			return nil, fault.New(fault.Invalid, "a batch of objects is %v", errMalformed)
		}
	}
	var room []byte
	for _, o := range objects {
		if _, err := o.open(&room); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

type want struct {
	name hash
	most int64
}

func (w want) append(to []byte) []byte {
	return binary.AppendUvarint(append(to, w.name[:]...), uint64(w.most))
}

func mostOf(wants []want) (most int64) {
	for _, w := range wants {
		most += w.most
	}
	return most
}

func readWants(list []byte) (wants []want, err error) {
	for d := (decoder{data: list}); len(d.data) > 0; {
		wants = append(wants, want{hash(d.take(uint64(len(hash{})))), int64(min(d.number(), maxObject))})
		if d.failed {
			return nil, fault.New(fault.Invalid, "a list of objects is %v", errMalformed)
		}
	}
	return wants, nil
}

// Supply returns a batch of the objects that another store wants. It does not block checkpoints.
func (s *Store) Supply(list []byte) (objects []byte, err error) {
	wants, err := readWants(list)
	if err != nil {
		return nil, err
	}
	err = s.use(func() error {
		total := 0
		for _, w := range wants {
			o, err := s.sound(w.name)
			if err != nil {
				return err
			}
			total += int(o.size)
			if total > maxObjectBatch {
				return errTooManyWants
			}
			objects = o.append(objects)
		}
		return nil
	})
	return objects, err
}

// sound returns a copy of an object that matches its hash.
func (s *Store) sound(name hash) (object, error) {
	for range 2 {
		for _, at := range s.copies(name) {
			stored, err := s.readStored(at)
			o := object{name, stored, at.size}
			if _, damaged := o.open(new([]byte)); err == nil && damaged == nil {
				return o, nil
			}
		}
		if err := s.refresh(); err != nil { // Another process may have stored it.
			return object{}, err
		}
	}
	return object{}, fmt.Errorf("%w: no sound pack in %s holds object %.12s", errDamaged, s.packs, name)
}
