package stress

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/punctual/punctual/server"
)

const (
	recordSize = 16 // a key and a value; it divides a page, so a kill cannot tear one
	emptyIndex = 1
)

// A store is one server's view of an append-only file that all the servers share.
//
// It takes no file lock, since a server that froze while holding one would stall
// the rest. The kernel orders appends, and a record's place in the file is its index.
type store struct {
	file  *os.File
	index server.Index

	mu      sync.Mutex
	records int64
	latest  map[uint64]entry
}

type entry struct{ value, index uint64 }

func openStore(path string) (*store, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &store{file: file, latest: map[uint64]entry{}}, nil
}

// get returns the key's entry, as of every write acknowledged by any server.
func (s *store) get(key uint64) (entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.replay(nil); err != nil {
		return entry{}, err
	}
	if e, ok := s.latest[key]; ok {
		return e, nil
	}
	return entry{index: emptyIndex}, nil
}

// put appends a value, which no other put may use, and returns its index.
func (s *store) put(key, value uint64) (index uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, key), value)
	if _, err := s.file.Write(record); err != nil {
		return 0, err
	}
	err = s.replay(func(e entry) {
		if e.value == value {
			index = e.index
		}
	})
	return index, err
}

// refresh wakes the polls that other servers' writes concern.
func (s *store) refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replay(nil)
}

// replay applies the records that are new, and shows each to visit if there is one.
func (s *store) replay(visit func(entry)) error {
	var record [recordSize]byte
	for {
		_, err := s.file.ReadAt(record[:], s.records*recordSize)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the store: %w", err)
		}
		s.records++
		e := entry{value: binary.BigEndian.Uint64(record[8:]), index: emptyIndex + uint64(s.records)}
		s.latest[binary.BigEndian.Uint64(record[:8])] = e
		s.index.Set(e.index)
		if visit != nil {
			visit(e)
		}
	}
}
