package operation

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/notify"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// A log is a file of records: a kind, a 32-bit length and a protobuf message.
// The version of this format is in the file's name. A cursor is an offset.
const (
	logSuffix  = ".v1.log"
	headerSize = 5
)

type kind byte

const (
	kindActivity kind = iota + 1
	kindPointOfNoReturn
	kindResult
	kindError
)

type record struct {
	kind kind
	body []byte
}

func (r record) asError() error {
	var st spb.Status
	if err := proto.Unmarshal(r.body, &st); err != nil {
		return err
	}
	return status.ErrorProto(&st)
}

type log struct {
	path    string
	changed notify.Signal
	// inherited is set if the work had been begun before.
	inherited bool

	mu   sync.Mutex
	file *os.File // Nil once nothing more will be written.
	size int64
	end  *record
	// abandoned is why the work stopped with no end: it will be run again.
	abandoned error
}

// openLog reads what an earlier process left at path. A log with no end is
// ready for its work to run again, unless that had passed its point of no return.
func openLog(path string) (*log, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	_, statErr := os.Stat(path)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &log{path: path, file: file, inherited: statErr == nil}
	for in := bufio.NewReader(file); ; {
		r, err := readRecord(in)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break // A torn last record is written over.
		} else if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		l.size += int64(headerSize + len(r.body))
		if r.kind != kindActivity {
			l.end = &r
		}
	}
	if l.end != nil {
		l.file = nil
		return l, file.Close()
	}
	if err := file.Truncate(l.size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

func readRecord(in io.Reader) (record, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return record{}, err
	}
	r := record{kind: kind(header[0])}
	if r.kind < kindActivity || r.kind > kindError {
		return record{}, io.ErrUnexpectedEOF
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	body, err := io.ReadAll(io.LimitReader(in, size))
	if err == nil && int64(len(body)) < size {
		err = io.ErrUnexpectedEOF
	}
	r.body = body
	return r, err
}

// write needs l.mu.
func (l *log) write(k kind, m proto.Message) (record, error) {
	body, err := proto.Marshal(m)
	if err != nil {
		return record{}, err
	}
	r := record{k, body}
	if l.file == nil || len(body) > math.MaxInt32 {
		return r, fmt.Errorf("%s takes no more", l.path)
	}
	data := append(binary.BigEndian.AppendUint32([]byte{byte(k)}, uint32(len(body))), body...)
	if _, err := l.file.WriteAt(data, l.size); err != nil {
		return r, errors.Join(err, l.file.Truncate(l.size))
	}
	l.size += int64(len(data))
	return r, nil
}

func (l *log) addActivity(a *commonv1.Activity) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Activity is commentary. On a full disk the work matters more, and will
	// report the disk itself if it needs it.
	if _, err := l.write(kindActivity, a); err == nil {
		l.changed.Notify()
	}
}

func (l *log) addPointOfNoReturn(ifInterrupted error) error {
	defer failpoint.Around("point of no return")()
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.write(kindPointOfNoReturn, status.Convert(ifInterrupted).Proto()); err != nil {
		return err
	}
	dir := filepath.Dir(l.path)
	return errors.Join(l.file.Sync(), atomicfile.SyncDir(dir), atomicfile.SyncDir(filepath.Dir(dir)))
}

// finish records how the work ended. If the disk refuses it, callers still get
// it from memory.
func (l *log) finish(result proto.Message, failure error) {
	defer failpoint.Around("finish", l.path)()
	l.mu.Lock()
	defer l.mu.Unlock()
	var end record
	if failure == nil {
		end, failure = l.write(kindResult, result)
	}
	if end.kind != kindResult {
		end, _ = l.write(kindError, status.Convert(failure).Proto())
	}
	l.end = &end
	l.close()
}

func (l *log) abandon(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandoned = cause
	l.close()
}

func (l *log) close() {
	l.file.Close()
	l.file = nil
	l.changed.Notify()
}

// A batch stays far below gRPC's limit on a message.
const maxBatchBytes = 256 << 10

// page is what follows a cursor. It has an end only when nothing else is left.
type page struct {
	activities []*commonv1.Activity
	cursor     int64
	end        *record
}

func (l *log) read(cursor int64) (page, error) {
	l.mu.Lock()
	size, end, abandoned := l.size, l.end, l.abandoned
	l.mu.Unlock()

	p := page{cursor: cursor}
	if cursor >= size {
		p.end = end
		return p, abandoned
	}
	file, err := os.Open(l.path)
	if err != nil {
		return p, err
	}
	defer file.Close()
	in := bufio.NewReader(io.NewSectionReader(file, cursor, size-cursor))
	for p.cursor < size && p.cursor-cursor < maxBatchBytes {
		r, err := readRecord(in)
		if err != nil {
			return p, fmt.Errorf("cursor %d is not in the operation's log: %w", cursor, err)
		}
		p.cursor += int64(headerSize + len(r.body))
		if r.kind == kindActivity {
			a := new(commonv1.Activity)
			if err := proto.Unmarshal(r.body, a); err != nil {
				return p, err
			}
			p.activities = append(p.activities, a)
		}
	}
	return p, nil
}
