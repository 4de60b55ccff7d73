/* The least that shows whether debug information was found: a static function and a struct. */

struct box {
    int width, height;
};

__attribute__((noinline, used)) static int area(const struct box *box)
{
    return box->width * box->height;
}

int main(void)
{
    struct box box = {3, 4};
    int (*volatile measure)(const struct box *) = area;
    return measure(&box) != 12;
}
