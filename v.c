#include <kindling.h>
#include <kindling/autocast.h>
int main(void){KnVec v={0}; return kn_vec_exp(v)[0]!=1;}
