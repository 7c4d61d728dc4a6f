package clustertest

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipeHasBackpressureAndDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipe(&net.TCPAddr{}, &net.TCPAddr{}, time.Millisecond)
		data := bytes.Repeat([]byte("0123456"), socketBuffer)

		require.NoError(t, p.client.SetDeadline(time.Now().Add(time.Second)))
		n, err := p.client.Write(data)
		assert.Equal(t, socketBuffer, n)
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		_, err = p.client.Read(make([]byte, 1))
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

		require.NoError(t, p.client.SetDeadline(time.Time{}))
		go func() {
			_, _ = p.client.Write(data[n:])
			_ = p.client.Close()
		}()
		got, err := io.ReadAll(p.server)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(data, got))

		_, err = p.client.Read(make([]byte, 1))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}
