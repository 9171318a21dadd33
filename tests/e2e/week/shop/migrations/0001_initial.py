from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Coupon", [
            ("id", models.AutoField(primary_key=True)),
            ("label", models.CharField(max_length=20, null=True, unique=True)),
            ("code", models.CharField(max_length=20, unique=True)),
            ("amount", models.IntegerField(null=True)),
        ]),
    ]
