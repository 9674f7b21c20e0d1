/* The stages of the key table and of what reads through it. */
#ifndef CD_STAGES_SERVING_H
#define CD_STAGES_SERVING_H

#define CD_SERVING_STAGES(EACH, ORDERED, EXACT)

#endif
