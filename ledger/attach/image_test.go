package attach_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/kamaji/kamaji/ledger/attach"
)

func encoded(t *testing.T, encode func(io.Writer, image.Image) error, picture image.Image) []byte {
	var out bytes.Buffer
	if err := encode(&out, picture); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestWhatComesOutSuitsEveryProvider(t *testing.T) {
	blank := func(width, height int) image.Image { return image.NewGray(image.Rect(0, 0, width, height)) }
	asJPEG := func(w io.Writer, picture image.Image) error { return jpeg.Encode(w, picture, nil) }
	noise := image.NewNRGBA(image.Rect(0, 0, 1100, 1100))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	for name, c := range map[string]struct {
		content []byte
		format  string
		size    image.Point
	}{
		"small":      {encoded(t, png.Encode, blank(40, 30)), "png", image.Pt(40, 30)},
		"tall":       {encoded(t, png.Encode, blank(90, 9000)), "png", image.Pt(20, 2000)},
		"photograph": {encoded(t, asJPEG, blank(4000, 30)), "jpeg", image.Pt(2000, 15)},
		"bitmap":     {encoded(t, bmp.Encode, blank(4, 4)), "png", image.Pt(4, 4)},
		"heavy":      {encoded(t, png.Encode, noise), "jpeg", image.Pt(1100, 1100)},
	} {
		picture, err := attach.Fit(c.content)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		config, format, err := image.DecodeConfig(bytes.NewReader(picture.Data))
		if size := image.Pt(config.Width, config.Height); err != nil || format != c.format ||
			picture.MediaType != "image/"+format || size != c.size || len(picture.Data) > 5<<20*3/4 {
			t.Errorf("%s: %s of %v in %d bytes, %v", name, format, size, len(picture.Data), err)
		}
	}
}

func TestAScaledPhotographKeepsItsOrientation(t *testing.T) {
	const exif = "\xff\xe1\x00\x0aExif\x00\x00MM"
	plain := encoded(t, func(w io.Writer, picture image.Image) error { return jpeg.Encode(w, picture, nil) },
		image.NewGray(image.Rect(0, 0, 4000, 8)))
	picture, err := attach.Fit([]byte("\xff\xd8\xff\xe0\x00\x04ab" + exif + string(plain[2:])))
	if err == nil {
		_, err = jpeg.Decode(bytes.NewReader(picture.Data))
	}
	if err != nil || picture.Size.X != 2000 || !bytes.Contains(picture.Data, []byte(exif)) {
		t.Errorf("got %v, %v", picture.Size, err)
	}
}

func TestAThinLineSurvivesScaling(t *testing.T) {
	page := image.NewGray(image.Rect(0, 0, 16_000, 8))
	for y := range 8 {
		page.SetGray(0, y, color.Gray{Y: 255})
	}
	picture, err := attach.Fit(encoded(t, png.Encode, page))
	if err != nil {
		t.Fatal(err)
	}
	scaled, _ := png.Decode(bytes.NewReader(picture.Data))
	if red, _, _, _ := scaled.At(0, 0).RGBA(); red == 0 {
		t.Error("the line is gone")
	}
}

func TestAHugeImageIsRefusedUndecoded(t *testing.T) {
	content := encoded(t, png.Encode, image.NewGray(image.Rect(0, 0, 1, 1)))
	binary.BigEndian.PutUint32(content[16:], 100_000)
	binary.BigEndian.PutUint32(content[20:], 100_000)
	binary.BigEndian.PutUint32(content[29:], crc32.ChecksumIEEE(content[12:29]))
	if _, err := attach.Fit(content); err == nil || !strings.Contains(err.Error(), "the limit is 64 million") {
		t.Errorf("got %v", err)
	}
}
