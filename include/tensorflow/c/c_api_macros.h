/* Macros that the other headers share. */
#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#ifdef TF_CAPI_WEAK
#define TF_CAPI_EXPORT __attribute__((visibility("default"), weak))
#else
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

/* The size of a struct up to and including one member. */
#ifndef TF_OFFSET_OF_END
#define TF_OFFSET_OF_END(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#endif

#endif
