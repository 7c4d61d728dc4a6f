package stress

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStoresAgreeOnOneOrderWithoutALock(t *testing.T) {
	const writers, each = 4, 200
	path := filepath.Join(t.TempDir(), "store")
	open := func() *store {
		s, err := openStore(path)
		require.NoError(t, err)
		t.Cleanup(func() { s.file.Close() })
		return s
	}

	indexes := make([]uint64, writers*each)
	var wg sync.WaitGroup
	for w := range writers {
		s := open()
		wg.Go(func() {
			for key := w * each; key < (w+1)*each; key++ {
				var err error
				indexes[key], err = s.put(uint64(key), uint64(key+1))
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()

	restarted := open()
	for key, index := range indexes {
		got, err := restarted.get(uint64(key))
		require.NoError(t, err)
		require.Equal(t, entry{value: uint64(key + 1), index: index}, got)
	}
	assert.EqualValues(t, emptyIndex+writers*each, restarted.index.Load())
}
