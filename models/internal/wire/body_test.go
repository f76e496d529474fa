package wire

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

type testHead struct {
	Tools []string `json:"tools"`
}

func TestABodyArrivesWholeOnAKeptConnection(t *testing.T) {
	peers := map[string]bool{}
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peers[r.RemoteAddr] = true
		content, _ := io.ReadAll(r.Body) // a short one fails the comparison
		fmt.Fprintf(w, "%d %s", r.ContentLength, content)
	}))
	defer echo.Close()
	address, _ := url.Parse(echo.URL)
	server := &Server{URL: address, Idle: time.Minute}
	// The largest has more bytes than a socket holds.
	for _, messages := range []int{1, 40, 3000, 2} {
		request, elements := Request{}, make([]string, messages)
		for i := range elements {
			elements[i] = fmt.Sprintf(`"%d%s"`, i, strings.Repeat("é", 1500))
			request.History = append(request.History, Entry{Body: []byte(elements[i])})
		}
		body, err := Flat(testHead{Tools: []string{"view"}}, "messages", nil, request)
		if err != nil {
			t.Fatal(err)
		}
		response, err := server.Call(t.Context(), "/", body)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		want := `{"tools":["view"],"messages":[` + strings.Join(elements, ",") + "]}"
		want = fmt.Sprint(len(want), " ", want)
		if err != nil || string(got) != want {
			t.Fatalf("%d messages came as %d bytes, want %d: %v", messages, len(got), len(want), err)
		}
	}
	echo.Close()
	if len(peers) != 1 {
		t.Errorf("it took %d connections", len(peers))
	}
}
