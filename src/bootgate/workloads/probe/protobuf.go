package main

import (
	"encoding/binary"
	"errors"
)

// A message is a protocol buffer's fields by number. The probe builds with no libraries.
type message struct {
	numbers map[uint64]uint64
	chunks  map[uint64][][]byte
	failure *error
}

// parse sets failure if the message, or any child that is read later, is malformed.
func parse(data []byte, failure *error) message {
	parsed := message{map[uint64]uint64{}, map[uint64][][]byte{}, failure}
	skip := func(size uint64) []byte {
		if size > uint64(len(data)) {
			*failure, size = errors.New("the runtime's answer is cut short"), uint64(len(data))
		}
		taken := data[:size]
		data = data[size:]
		return taken
	}
	varint := func() uint64 {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			size = len(data) + 1
		}
		skip(uint64(size))
		return value
	}
	for len(data) > 0 && *failure == nil {
		key := varint()
		switch field, wireType := key>>3, key&7; wireType {
		case 0:
			parsed.numbers[field] = varint()
		case 1:
			skip(8)
		case 2:
			parsed.chunks[field] = append(parsed.chunks[field], skip(varint()))
		case 5:
			skip(4)
		default:
			*failure = errors.New("the runtime's answer is no protocol buffer")
		}
	}
	return parsed
}

func (m message) text(field uint64) string {
	if values := m.chunks[field]; len(values) > 0 {
		return string(values[len(values)-1])
	}
	return ""
}

func (m message) child(field uint64) message {
	return parse([]byte(m.text(field)), m.failure)
}

func (m message) labels(field uint64) map[string]string {
	labels := map[string]string{}
	for _, data := range m.chunks[field] {
		entry := parse(data, m.failure)
		labels[entry.text(1)] = entry.text(2)
	}
	return labels
}

// field encodes a string.
func field(number uint64, text string) []byte {
	const delimited = 2
	key := binary.AppendUvarint(nil, number<<3|delimited)
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}
