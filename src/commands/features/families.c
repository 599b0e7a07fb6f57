/* This file finds the family of architectures that a model belongs to. */
#include "base/pattern.h"
#include "commands/features/features.h"

/* The classification models of torchvision, by their exact names. */
static const struct {
    const char *family;
    const char *models;
} torchvision[] = {
    {"alexnet", "alexnet"},
    {"convnext", "convnext_tiny|convnext_small|convnext_base|convnext_large"},
    {"densenet", "densenet121|densenet161|densenet169|densenet201"},
    {"efficientnet", "efficientnet_b*|efficientnet_v2_*"},
    {"googlenet", "googlenet"},
    {"inception", "inception_v3"},
    {"maxvit", "maxvit_t"},
    {"mnasnet", "mnasnet0_5|mnasnet0_75|mnasnet1_0|mnasnet1_3"},
    {"mobilenet", "mobilenet_v2|mobilenet_v3_large|mobilenet_v3_small"},
    {"regnet", "regnet_x_*|regnet_y_*"},
    {"resnet", "resnet18|resnet34|resnet50|resnet101|resnet152|resnext50_32x4d|resnext101_32x8d|"
               "resnext101_64x4d|wide_resnet50_2|wide_resnet101_2"},
    {"shufflenet", "shufflenet_v2_x0_5|shufflenet_v2_x1_0|shufflenet_v2_x1_5|shufflenet_v2_x2_0"},
    {"squeezenet", "squeezenet1_0|squeezenet1_1"},
    {"swin", "swin_t|swin_s|swin_b|swin_v2_t|swin_v2_s|swin_v2_b"},
    {"vgg", "vgg11|vgg11_bn|vgg13|vgg13_bn|vgg16|vgg16_bn|vgg19|vgg19_bn"},
    {"vit", "vit_b_16|vit_b_32|vit_l_16|vit_l_32|vit_h_14"},
};

const char *family_of(const gtl_table *own, const char *model)
{
    /* An exact name comes before one in another letter case. */
    for (int any_case = 0; any_case < 2; any_case++) {
        for (size_t row = 0; row < gtl_table_row_count(own); row++) {
            const char *name = table_cell(own, row, "model").text;
            if (name &&
                (any_case ? slice_is_any_case(slice_of(model), name) : same_string(model, name)))
                return table_cell(own, row, "model_family").text;
        }
    }
    for (size_t i = 0; i < COUNT_OF(torchvision); i++)
        if (any_pattern_matches(torchvision[i].models, slice_of(model)))
            return torchvision[i].family;
    return NULL;
}
