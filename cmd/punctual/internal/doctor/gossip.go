package doctor

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"regexp"
)

// gossipPing is memberlist's ping over TCP: its type, and {SeqNo: 1}. It changes no membership.
const gossipPing = "\x00\x81\xa5SeqNo\x01"

// gossipAnswer matches, in hex, the start of an acknowledgement, of a compressed
// message, or of a short encrypted one, which is how a port with a key refuses.
var gossipAnswer = regexp.MustCompile(`^(028[12]a[57]|0982a4|0a0000....0[01])`)

func (c *checkup) pingGossip(ctx context.Context) error {
	return c.converse(ctx, func(conn net.Conn) error {
		if _, err := io.WriteString(conn, gossipPing); err != nil {
			return err
		}
		var answer [6]byte
		if _, err := io.ReadFull(conn, answer[:]); err != nil {
			return err
		}
		if !gossipAnswer.MatchString(hex.EncodeToString(answer[:])) {
			return errors.New("the answer is not gossip")
		}
		return nil
	})
}
