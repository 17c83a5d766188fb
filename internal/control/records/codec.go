package records

import (
	"hash/maphash"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Records are JSON in TEXT columns: the two databases share no binary type, and
// an operator can read it.
func encode(m proto.Message) (string, error) {
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	return string(text), err
}

func decode[M proto.Message](text string) (M, error) {
	var m M
	m, _ = m.ProtoReflect().New().Interface().(M)
	return m, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), m)
}

const (
	slots         = 256
	maxRemembered = 16 << 10
)

var seed = maphash.MakeSeed()

// slot spreads records over a table of fixed size, so there is nothing to clean up.
func slot(id string) uint64 { return maphash.String(seed, id) % slots }

// recent spares a record's readers the parsing of what this process has just
// written. It goes by the stored text, so it is never out of date.
type recent[R proto.Message] [slots]atomic.Pointer[encoded[R]]

type encoded[R proto.Message] struct {
	text   string
	record R
}

func (r *recent[R]) encode(id string, record R) (string, error) {
	text, err := encode(record)
	if err == nil && len(text) <= maxRemembered {
		r[slot(id)].Store(&encoded[R]{text, proto.CloneOf(record)})
	}
	return text, err
}

func (r *recent[R]) decode(id, text string) (R, error) {
	if known := r[slot(id)].Load(); known != nil && known.text == text {
		return proto.CloneOf(known.record), nil
	}
	return decode[R](text)
}
