package ledger

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/kamaji/kamaji/events"
)

// keyFile holds the seed of the Ed25519 key that signs heads and exports, in hex.
const keyFile = "key"

// loadKey makes the key on first use. The lock lets processes that start together
// agree on one.
func loadKey(path string) (ed25519.PrivateKey, error) {
	lock, err := awaitLock(context.Background(), path)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	defer lock.Close()
	var saved []byte
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		defer file.Close()
		saved, err = io.ReadAll(io.LimitReader(file, 1024))
	}
	if err == nil && len(saved) == 0 {
		seed := make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed) // it never fails
		saved = append(hex.AppendEncode(nil, seed), '\n')
		if _, err = file.Write(saved); err == nil {
			err = file.Sync()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	seed, err := hex.AppendDecode(nil, bytes.TrimSpace(saved))
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("the signing key in %s is damaged; put back a copy, or delete it to have a new one made", path)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// Fingerprint names the key that this ledger signs with.
func (l *Ledger) Fingerprint() (string, error) {
	key, err := l.key()
	if err != nil {
		return "", err
	}
	return fingerprint(publicKey(key)), nil
}

func publicKey(key ed25519.PrivateKey) []byte { return key[ed25519.SeedSize:] }

func fingerprint(public []byte) string { return events.ContentHash(public)[:32] }

// signature signs a statement, whose first words say what kind it is.
type signature struct {
	Key       []byte `json:"key,omitempty"`
	Signature []byte `json:"signature,omitempty"`
}

// sign returns no signature if the key cannot be loaded. Recording matters more, and Verify reports
// unsigned sessions.
func (l *Ledger) sign(statement string) signature {
	key, err := l.key()
	if err != nil {
		return signature{}
	}
	return signature{Key: publicKey(key), Signature: ed25519.Sign(key, []byte(statement))}
}

func (s signature) absent() bool { return len(s.Key) == 0 && len(s.Signature) == 0 }

func (s signature) verifies(statement string) bool {
	return len(s.Key) == ed25519.PublicKeySize && ed25519.Verify(s.Key, []byte(statement), s.Signature)
}

// signer updates a session's head in the background, shortly after its commits.
type signer struct {
	held lockedHead
	lag  time.Duration
	sign func(context.Context, mark)

	signing sync.Mutex // keeps heads in order

	mu      sync.Mutex
	pending mark
	timer   *time.Timer // set while a head is due
	begun   bool
}

// note signs a session's first commit at once, so that none goes without a head for long.
func (s *signer) note(last mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = last
	if s.timer == nil {
		wait := s.lag
		if !s.begun {
			wait = 0
		}
		s.timer = time.AfterFunc(wait, s.flush)
		s.begun = true
	}
}

// cancelPending drops the head that is due, and returns it.
func (s *signer) cancelPending() (due mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	due = s.pending
	s.pending, s.timer = mark{}, nil
	return due
}

func (s *signer) flush() {
	const timeout = 15 * time.Second // an election, but not a whole outage
	s.signing.Lock()
	defer s.signing.Unlock()
	if due := s.cancelPending(); due.Seq > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		s.sign(ctx, due)
	}
}

func (s *signer) close() {
	s.flush()
	s.held.release()
}
