/* TF_TString, the 24-byte element of a string tensor, and inline functions over it. A string may
 * hold any bytes. Should memory run out, it stays as it was, and a function that returns its
 * text returns NULL. */
#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tenon supports little-endian machines only"
#endif

/* Every form starts with its size shifted left by two bits, and one of these in the low bits. */
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,  /* The text is inside the struct. */
  TF_TSTR_LARGE = 1,  /* The text is owned, and comes from malloc. */
  TF_TSTR_OFFSET = 2, /* The text is borrowed, and lies at a distance from the struct. */
  TF_TSTR_VIEW = 3,   /* The text is borrowed. */
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size;
  size_t cap; /* Not counting the NUL after the text. */
  char *ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char *ptr;
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

static inline size_t TF_TString_ToActualSizeT(size_t tagged_size) {
  return tagged_size >> 2;
}

static inline size_t TF_TString_ToInternalSizeT(size_t size, TF_TString_Type type) {
  return size * 4 + (size_t)type;
}

/* Makes raw memory an empty string. Every other function needs an initialized one. */
static inline void TF_TString_Init(TF_TString *string) {
  memset(string, 0, sizeof *string);
}

static inline TF_TString_Type TF_TString_GetType(const TF_TString *string) {
  return (TF_TString_Type)(string->u.smll.size & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString *string) {
  TF_TString_Type type = TF_TString_GetType(string);
  if (type == TF_TSTR_SMALL) return TF_TString_ToActualSizeT(string->u.smll.size);
  if (type == TF_TSTR_OFFSET) return TF_TString_ToActualSizeT(string->u.offset.size);
  return TF_TString_ToActualSizeT(string->u.view.size);
}

/* The longest text that fits without allocating; 0 for borrowed text. */
static inline size_t TF_TString_GetCapacity(const TF_TString *string) {
  TF_TString_Type type = TF_TString_GetType(string);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? string->u.large.cap : 0;
}

/* Owned text is followed by a NUL; borrowed text need not be. */
static inline const char *TF_TString_GetDataPointer(const TF_TString *string) {
  TF_TString_Type type = TF_TString_GetType(string);
  if (type == TF_TSTR_SMALL) return string->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char *)string + string->u.offset.offset;
  return type == TF_TSTR_LARGE ? string->u.large.ptr : string->u.view.ptr;
}

/* Frees the text of a large string, which becomes empty. The other forms have nothing to free. */
static inline void TF_TString_Dealloc(TF_TString *string) {
  if (TF_TString_GetType(string) != TF_TSTR_LARGE) return;
  free(string->u.large.ptr);
  TF_TString_Init(string);
}

/* Not for clients. Moves the first `kept` bytes to a heap block for at least `capacity` bytes. */
static inline void TenonStringRehouse(TF_TString *string, size_t kept, size_t capacity) {
  if (capacity > SIZE_MAX / 8) return;
  capacity |= 15; /* With the NUL, a multiple of 16. */
  char *text = (char *)malloc(capacity + 1);
  if (!text) return;
  if (kept > 0) memcpy(text, TF_TString_GetDataPointer(string), kept);
  text[kept] = '\0';
  TF_TString_Dealloc(string);
  string->u.large.size = TF_TString_ToInternalSizeT(kept, TF_TSTR_LARGE);
  string->u.large.cap = capacity;
  string->u.large.ptr = text;
}

/* Makes room for `capacity` bytes, if that is more than a small string holds. */
static inline void TF_TString_Reserve(TF_TString *string, size_t capacity) {
  if (capacity <= TF_TString_SmallCapacity || capacity <= TF_TString_GetCapacity(string)) return;
  size_t size = TF_TString_GetSize(string);
  TenonStringRehouse(string, size, capacity > size ? capacity : size);
}

/* Likewise, but growth at least doubles the room, so that appending takes linear time. */
static inline void TF_TString_ReserveAmortized(TF_TString *string, size_t capacity) {
  size_t room = TF_TString_GetCapacity(string);
  if (capacity > room) TF_TString_Reserve(string, capacity > 2 * room ? capacity : 2 * room);
}

/* Returns the text, now owned and `size` bytes long. Added bytes are for the caller to write. */
static inline char *TF_TString_ResizeUninitialized(TF_TString *string, size_t size) {
  size_t old_size = TF_TString_GetSize(string);
  size_t kept = size < old_size ? size : old_size;
  if (size <= TF_TString_SmallCapacity) {
    TF_TString resized;
    TF_TString_Init(&resized);
    resized.u.smll.size = (uint8_t)TF_TString_ToInternalSizeT(size, TF_TSTR_SMALL);
    if (kept > 0) memcpy(resized.u.smll.str, TF_TString_GetDataPointer(string), kept);
    TF_TString_Dealloc(string);
    *string = resized;
    return string->u.smll.str;
  }

  size_t room = TF_TString_GetCapacity(string);
  if (size > room) {
    TenonStringRehouse(string, kept, size);
  } else if (size < old_size && size < room / 2) {
    TenonStringRehouse(string, kept, room / 2);
  }
  if (size > TF_TString_GetCapacity(string)) return NULL;
  string->u.large.size = TF_TString_ToInternalSizeT(size, TF_TSTR_LARGE);
  string->u.large.ptr[size] = '\0';
  return string->u.large.ptr;
}

/* Likewise, with added bytes set to `fill`. */
static inline char *TF_TString_Resize(TF_TString *string, size_t size, char fill) {
  size_t old_size = TF_TString_GetSize(string);
  char *text = TF_TString_ResizeUninitialized(string, size);
  if (text && size > old_size) memset(text + old_size, fill, size - old_size);
  return text;
}

/* Borrowed text is copied first. */
static inline char *TF_TString_GetMutableDataPointer(TF_TString *string) {
  if (TF_TString_GetType(string) == TF_TSTR_LARGE) return string->u.large.ptr;
  return TF_TString_ResizeUninitialized(string, TF_TString_GetSize(string));
}

/* Borrows `text`, which must outlive the string. */
static inline void TF_TString_AssignView(TF_TString *string, const char *text, size_t size) {
  TF_TString_Dealloc(string);
  string->u.view.size = TF_TString_ToInternalSizeT(size, TF_TSTR_VIEW);
  string->u.view.ptr = text;
}

/* Replaces the string with a copy of `text`, which does not point into it. */
static inline void TF_TString_Copy(TF_TString *string, const char *text, size_t size) {
  char *copy = TF_TString_ResizeUninitialized(string, size);
  if (copy && size > 0) memcpy(copy, text, size);
}

/* Appends `text`, which does not point into the string. */
static inline void TF_TString_AppendN(TF_TString *string, const char *text, size_t size) {
  if (size == 0) return;
  size_t end = TF_TString_GetSize(string);
  TF_TString_ReserveAmortized(string, end + size);
  char *joined = TF_TString_ResizeUninitialized(string, end + size);
  if (joined) memcpy(joined + end, text, size);
}

static inline void TF_TString_Append(TF_TString *string, const TF_TString *tail) {
  size_t size = TF_TString_GetSize(tail);
  if (tail == string) TF_TString_ReserveAmortized(string, 2 * size); /* Moves the text first. */
  TF_TString_AppendN(string, TF_TString_GetDataPointer(tail), size);
}

/* Copies text that `from` owns, and borrows text that it borrows. */
static inline void TF_TString_Assign(TF_TString *to, const TF_TString *from) {
  if (to == from) return;
  TF_TString_Type type = TF_TString_GetType(from);
  if (type == TF_TSTR_SMALL || type == TF_TSTR_LARGE) {
    TF_TString_Copy(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
  } else {
    TF_TString_AssignView(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
  }
}

/* Like TF_TString_Assign, but a large `from` hands its text over and becomes empty. */
static inline void TF_TString_Move(TF_TString *to, TF_TString *from) {
  if (to == from || TF_TString_GetType(from) != TF_TSTR_LARGE) {
    TF_TString_Assign(to, from);
    return;
  }
  TF_TString_Dealloc(to);
  *to = *from;
  TF_TString_Init(from);
}

#endif
