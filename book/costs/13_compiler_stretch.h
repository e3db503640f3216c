/// What row loops and buffer planning buy, on three norms and on a transformer's MLP.
#pragma once

void measure_stretch(void);
