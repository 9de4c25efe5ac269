/* Base64, with padding optional. */
#ifndef TENON_BASE_BASE64_H
#define TENON_BASE_BASE64_H

#include "base/str.h"

/* Appends the bytes. The last two digits are - and _, and unless `is_url_safe` + and / too. */
tn_status *tn_base64_decode(tn_str text, bool is_url_safe, tn_bytes *out);

#endif
